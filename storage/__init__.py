"""The store: schema, migrations, the job queue and every query."""
