project(
  'weir',
  'c',
  version: files('weir/VERSION'),
  meson_version: '>=1.13',
  default_options: ['c_std=gnu23', 'warning_level=2', 'buildtype=release', 'b_ndebug=false'],
)

subdir('dataplane')

if get_option('python_package')
  package = import('python').find_installation(pure: false).get_install_dir() / 'weir'
  # In a checkout, weir/ reaches these folders through symbolic links.
  linked = ['analysis', 'fingerprint', 'generators', 'playbooks', 'scenarios']
  install_subdir(
    'weir',
    install_dir: package,
    strip_directory: true,
    exclude_directories: linked + ['__pycache__'],
    exclude_files: linked,
  )
  foreach folder : linked
    install_subdir(folder, install_dir: package, exclude_directories: ['__pycache__'])
  endforeach
endif
