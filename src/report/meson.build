sources += files(
  'index.c',
  'neighbours.c',
  'page.c',
  'points.c',
  'report.c',
  'units.c',
)

sources += custom_target(
  'assets',
  input: files(
    'web/axis.js',
    'web/detail.js',
    'web/index.js',
    'web/layers.js',
    'web/page.js',
    'web/palette.js',
    'web/plot.js',
    'web/report.js',
    'web/run.js',
    'web/scatter.js',
    'web/separation.js',
    'web/style.css',
    'web/table.js',
    'web/units.js',
    'web/waveforms.js',
    'web/zoom.js',
  ),
  output: 'assets.c',
  command: [find_program('embed.sh'), '@INPUT@'],
  capture: true,
)
