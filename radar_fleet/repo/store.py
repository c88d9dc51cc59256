"""Where a project's commits are kept."""

from radar_fleet.config import Config, Project
from radar_fleet.system.git import Git


def store_of(config: Config, project: Project) -> Git:
    """The repository that holds the project's trunk and the work of its attempts."""
    return Git(project.path)
