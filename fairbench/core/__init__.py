"""What every other package needs: errors, notes, statuses, parameters, the registry of plugins, and privacy."""
