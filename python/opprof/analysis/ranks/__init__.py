"""How the processes of one job share its time."""
