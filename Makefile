# `make train` and `make test` each set up all that they need, in a virtual environment.
DISTRO ?= jazzy
# rclpy and Pinocchio have no wheels for a newer Python than .python-version's. Ubuntu 24.04 has 3.12.
NEWEST := python$(file <.python-version)
PYTHON ?= $(firstword $(foreach name,$(NEWEST) python3.13 python3.12,$(shell command -v $(name))) $(NEWEST))
VERSIONS ?= versions
VENV := .venv$(if $(filter jazzy,$(DISTRO)),,-$(DISTRO))$(if $(filter versions,$(VERSIONS)),,-$(VERSIONS))
# The wheels bring a ROS of their own, which must not mix with one that the shell has sourced.
RUN := env -u PYTHONPATH -u LD_LIBRARY_PATH -u AMENT_PREFIX_PATH -u _ROS_WHEELS_BOOTSTRAP_COMPLETE $(VENV)/bin
INSTALL := $(RUN)/pip install --quiet --constraint requirements/$(VERSIONS).txt
# PyPI's torch brings 3 GB of CUDA, which only a GPU uses.
TORCH ?= cpu
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
CPU_TORCH := --no-deps '$(shell grep '^torch==' requirements/$(VERSIONS).txt)+cpu'

.PHONY: train test lint install benchmark

train: $(VENV)/installed
	@$(RUN)/temd3 train $(ARGS)

test: $(VENV)/installed-test
	$(RUN)/pytest --numprocesses 2 $(ARGS)

lint: $(VENV)/installed-test
	$(RUN)/ruff check .
	$(RUN)/ruff format --check .
	$(RUN)/mypy temd3_ros
	$(RUN)/lint-imports

benchmark: $(VENV)/installed-benchmark
	$(RUN)/python -m benchmarks $(ARGS)

install: $(VENV)/installed

# The pip that comes with an older Python can search these dependencies for minutes on end.
$(VENV)/bin/pip:
	$(PYTHON) -m venv --upgrade-deps $(VENV) >/dev/null

$(VENV)/installed: setup.py requirements/$(VERSIONS).txt requirements/$(DISTRO).txt | $(VENV)/bin/pip
	@echo "Installing into $(VENV); the first time takes a few minutes."
ifeq ($(TORCH),cpu)
	@$(INSTALL) $(CPU_TORCH) 2>/dev/null || $(INSTALL) $(CPU_TORCH) --retries 1 --index-url $(TORCH_INDEX) \
		|| echo "No CPU build of torch could be had. Installing PyPI's, with its CUDA."
endif
# In an upgrade from MuJoCo 3, pip would remove the old files after mujoco-core had installed new ones at their paths.
	@$(RUN)/pip uninstall --quiet --quiet --yes mujoco
	@$(INSTALL) --requirement requirements/$(DISTRO).txt --editable '.[arms,meshes,report,video,onnx]'
	@touch $@

$(VENV)/installed-test: $(VENV)/installed requirements/interfaces.txt
	@$(INSTALL) --editable '.[test,ray]' import-linter mypy pytest-xdist ruff types-PyYAML \
		$(if $(filter jazzy,$(DISTRO)),--requirement requirements/interfaces.txt)
	@touch $@

$(VENV)/installed-benchmark: $(VENV)/installed
	@$(INSTALL) --editable '.[benchmark]'
	@touch $@
