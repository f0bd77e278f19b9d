"""What flows between the stages: columns, locations, findings and row keys."""
