"""What CI produces: logs and test reports, alone, packed or in folders."""
