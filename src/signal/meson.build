sources += files(
  'align.c',
  'align_fit.c',
  'layout.c',
  'survey.c',
  'variation.c',
)
