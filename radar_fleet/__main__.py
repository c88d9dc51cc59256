"""`python -m radar_fleet` is the `radar` command."""

from radar_fleet.cli import main

main()
