"""What commands show, and how they start and end."""
