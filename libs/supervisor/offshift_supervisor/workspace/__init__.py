"""Git work and a boot's steps in a sandbox, one job a process: `python -m offshift_supervisor.workspace JOB`."""
