"""The tools that an agent has when it is given no others."""
