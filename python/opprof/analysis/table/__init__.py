"""From records to the report's rows: selected, grouped, summed and sorted."""
