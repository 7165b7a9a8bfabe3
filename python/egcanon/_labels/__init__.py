"""What an image holds beside its columns: names, types and `subsumed`."""
