"""Knowledge about characters and encodings, shared by readers, rules and fixes."""
