"""What the service does: resolve references in one snapshot, free the connection, compute, save."""
