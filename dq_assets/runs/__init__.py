"""Write-audit-publish: the one path that every table takes, however its run was started."""
