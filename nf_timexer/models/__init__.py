"""One file a model: its signature, its docstring, and the network that it builds."""
