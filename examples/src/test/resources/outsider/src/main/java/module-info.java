module outsider {
    requires io.netty.transport;
    requires io.netty.common;
    requires io.verbena;
    requires io.verbena.micrometer;
    requires io.verbena.netty;
    requires micrometer.core;
}
