import org.jspecify.annotations.NullMarked;

/** RDMA for the JVM. Start at {@code messaging.BlockingEndpoint} and {@code transport.Context}, or for the verbs at {@code verbs.Device}. */
@NullMarked
module io.verbena {
    requires static transitive org.jspecify;
    requires jdk.jfr;
    requires jdk.management;
    requires jdk.net;

    exports io.verbena.base;
    exports io.verbena.control;
    exports io.verbena.memory;
    exports io.verbena.messaging;
    exports io.verbena.multirail;
    exports io.verbena.sim;
    exports io.verbena.stream;
    exports io.verbena.transport;
    exports io.verbena.verbs;
}
