"""What a cloud billed for a deployment, and why that differs from its plan."""
