project(
  'spikesieve',
  'c',
  version: '0.1.0',
  meson_version: '>=1.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=release'],
)

compiler = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DSIEVE_VERSION="@0@"'.format(meson.project_version()),
  '-fno-math-errno',
  '-Wshadow',
  '-Wvla',
  language: 'c',
)

includes = include_directories('src')
matio = dependency('matio')
libraries = [
  compiler.find_library('m'),
  dependency('dl'),
  dependency('jansson'),
  dependency('openblas'),
  dependency('lapacke'),
  dependency('libconfig'),
  dependency('libxml-2.0', include_type: 'system'),
  matio.partial_dependency(compile_args: true),
  dependency('openmp'),
  dependency('threads'),
  dependency('zlib'),
]

subdir('src')

# Declared here so that they lie at the top of the build folder.
program = executable('spikesieve', program_sources, dependencies: core_dependency)
shared_library(
  'spikesieve',
  link_whole: core,
  dependencies: libraries,
  link_args: '-Wl,--version-script=' + (meson.current_source_dir() / 'src/exports.map'),
  link_depends: 'src/exports.map',
  version: meson.project_version(),
)

subdir('cuda')
subdir('tests')
