package io.verbena.bench;

/** One figure, with the microseconds of a {@link CacheLineHop} just before and just after it was measured. */
record Run(double figure, double hopBefore, double hopAfter) {}
