"""Makes ops of the calls from Python into any extension that works on arrays."""
