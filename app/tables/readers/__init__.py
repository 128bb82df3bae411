"""A reader for each format. Each gives a `Table` whose cells have no types yet."""
