//! What the coverage-guided fuzz targets call.
