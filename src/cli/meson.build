program_sources = files(
  'console.c',
  'main.c',
  'options.c',
  'settings.c',
  'simulate.c',
  'sort.c',
)
