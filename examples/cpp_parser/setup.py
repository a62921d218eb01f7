from setuptools import Extension, setup

import batchmill as bm

extension = Extension(
    "tracks._parser",
    ["tracks/parser.cpp"],
    include_dirs=[bm.get_include()],
    extra_compile_args=["-std=c++17"],
)
setup(packages=["tracks"], ext_modules=[extension])
