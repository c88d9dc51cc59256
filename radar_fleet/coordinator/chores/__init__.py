"""What a run sees to beside the tasks themselves."""
