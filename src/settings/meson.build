sources += files(
  'grid.c',
  'prm_grid.c',
  'prm_read.c',
  'prm_syntax.c',
  'prm_write.c',
  'settings.c',
  'table.c',
  'value.c',
)
