"""Running a task's acceptance command on the work that an agent claims is done."""
