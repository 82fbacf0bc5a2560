sources += files(
  'align.c',
  'align_fit.c',
  'layout.c',
  'layout_channels.c',
  'layout_likeness.c',
  'survey.c',
  'variation.c',
)
