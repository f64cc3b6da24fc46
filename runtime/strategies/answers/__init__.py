"""The strategies that answer a question, and show what the answer rests on."""
