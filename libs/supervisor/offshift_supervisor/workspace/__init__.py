"""Git work inside a sandbox, one job a process: `python -m offshift_supervisor.workspace JOB`."""
