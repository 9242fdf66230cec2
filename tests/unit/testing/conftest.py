# pytester forgets the modules that an inner run imported, and this extension module cannot be imported twice.
import cel  # noqa: F401
