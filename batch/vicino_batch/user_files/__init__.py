"""Users' files on disk or in S3: scratch space for reading them, and writing exports."""
