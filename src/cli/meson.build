program_sources = files(
  'compare.c',
  'console.c',
  'export.c',
  'info.c',
  'knn.c',
  'main.c',
  'options.c',
  'settings.c',
  'simulate.c',
  'sort.c',
  'stream.c',
  'sweep.c',
)
