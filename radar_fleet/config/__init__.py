"""The user's settings, from `$RADAR_HOME/config.toml`."""

from radar_fleet.config.reading import load_config, radar_home
from radar_fleet.config.settings import LOCAL, Agent, Config, Host, Project

__all__ = ["LOCAL", "Agent", "Config", "Host", "Project", "load_config", "radar_home"]
