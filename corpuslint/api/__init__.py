"""What Python programs call. The package at the top names it all."""
