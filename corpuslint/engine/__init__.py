"""What rules are written with: `@rule`, needs, batches, fixes and the policy."""
