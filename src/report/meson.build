sources += files(
  'page.c',
)

sources += custom_target(
  'assets',
  input: files(
    'web/axis.js',
    'web/layers.js',
    'web/page.js',
    'web/palette.js',
    'web/plot.js',
    'web/scatter.js',
    'web/style.css',
    'web/table.js',
    'web/zoom.js',
  ),
  output: 'assets.c',
  command: [find_program('embed.sh'), '@INPUT@'],
  capture: true,
)
