package io.verbena.cli.perf;

import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/**
 * The parameters of one test, which both ends share.
 *
 * @param windowBytes how much data may be in flight, though at least two messages always may
 */
record TestPlan(TestName test, long size, boolean verify, long windowBytes) {
    static final long MAX_SIZE = 1L << 31;
    static final long MAX_WINDOW_BYTES = 4 << 20;

    enum Layer {
        SEND,
        WRITE,
        READ,
        ATOMIC,
        MSG,
        GET,
        PUT,
        FETCH_ADD,
        MULTIRAIL,
        STREAM;

        boolean isVerbs() {
            return compareTo(MSG) < 0;
        }
    }

    enum Measure {
        LAT,
        RATE,
        BW
    }

    record TestName(Layer layer, Measure measure) {
        static TestName parse(String name) {
            for (Layer layer : Layer.values()) {
                for (Measure measure : Measure.values()) {
                    var test = new TestName(layer, measure);
                    if (test.toString().equalsIgnoreCase(name)) return test;
                }
            }
            throw new IllegalArgumentException("'%s' is not LAYER-MEASURE, with a layer of %s and a measure of %s."
                    .formatted(name, names(Layer.values()), names(Measure.values())));
        }

        private static List<String> names(Enum<?>[] values) {
            return Arrays.stream(values)
                    .map(value -> value.name().toLowerCase(Locale.ROOT).replace('_', '-'))
                    .toList();
        }

        /** Whether an operation is a round trip, in which case the reported latency is half of it. */
        boolean isPingPong() {
            return measure == Measure.LAT
                    && layer != Layer.READ
                    && layer != Layer.ATOMIC
                    && layer != Layer.GET
                    && layer != Layer.FETCH_ADD;
        }

        long defaultSize() {
            return measure == Measure.BW ? 1 << 20 : 8;
        }

        @Override
        public String toString() {
            return (layer + "-" + measure).toLowerCase(Locale.ROOT).replace('_', '-');
        }
    }

    TestPlan(TestName test, long size, boolean verify) {
        this(test, size, verify, MAX_WINDOW_BYTES);
    }

    TestPlan {
        if (windowBytes < 1 || windowBytes > MAX_WINDOW_BYTES)
            throw new IllegalArgumentException("The window must be from 1 B to 4 MiB, not " + windowBytes + ".");
        if (size < 1 || size > MAX_SIZE)
            throw new IllegalArgumentException("The size must be from 1 B to 2 GiB, not " + size + ".");
        if (test.layer == Layer.ATOMIC || test.layer == Layer.FETCH_ADD) size = Long.BYTES;
    }
}
