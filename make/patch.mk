.PHONY: bench-rapidocr

bench: bench-rapidocr

bench-rapidocr: everything
	PYTHONPATH=build/python $(PYTHON) bench/rapidocr_patched.py .deps
