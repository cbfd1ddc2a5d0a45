"""Working beside Scion's workstation server. Only the service, and a command on a Scion agent, import this."""
