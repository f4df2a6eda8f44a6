"""Speed, quality and scale, measured beside other libraries. See README.md."""
