"""What a trainer's labels are: an alphabet, UTF-8 bytes or a tokenizer's ids."""
