"""The checks that staged changes pass, and how a person is shown them."""
