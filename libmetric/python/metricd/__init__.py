"""metricd from Python.

metricd.agent     serve metrics of your own
metricd.monitor   write a reporting tool, with the standard options
metricd.client    read a daemon or an archive, sample by sample or into columns
metricd.mmv       count and time things inside an application

Each loads only what it needs: metricd.agent is plain Python, and metricd.mmv does without libmetric.
"""

from metricd.model import Descriptor, Error, Histogram, Metric, Sample, Value

__all__ = ["Descriptor", "Error", "Histogram", "Metric", "Sample", "Value"]
