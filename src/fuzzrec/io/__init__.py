"""Files, frames and databases in; results and model files out."""
