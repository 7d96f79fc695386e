package io.verbena.cli.conformance;

/** Ends a check that needs something optional, which the device lacks. */
final class MissingFeature extends RuntimeException {
    private static final long serialVersionUID = 1;

    MissingFeature(String feature) {
        super("the device lacks " + feature);
    }
}
