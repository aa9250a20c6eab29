"""Jobs in a Modal container."""
