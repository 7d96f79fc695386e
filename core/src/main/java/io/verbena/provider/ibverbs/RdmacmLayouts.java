package io.verbena.provider.ibverbs;

import io.verbena.provider.ibverbs.StructLayouts.C;

/** The sizes and offsets of librdmacm's structs. A test checks each with a C compiler, for both architectures. */
final class RdmacmLayouts {
    private RdmacmLayouts() {}

    @C("rdma_event_channel")
    static final class Channel {
        static final @C("fd") long DESCRIPTOR = 0;
    }

    @C("rdma_cm_id")
    static final class Id {
        static final @C("verbs") long CONTEXT = 0;
        static final @C("route.addr.src_addr") long LOCAL_ADDRESS = 32;
        static final @C("route.addr.dst_addr") long REMOTE_ADDRESS = 160;
    }

    @C("rdma_conn_param")
    static final class Parameters {
        static final long SIZE = 24;
        static final @C("private_data") long PRIVATE_DATA = 0;
        static final @C("private_data_len") long PRIVATE_BYTES = 8;
        static final @C("responder_resources") long RESPONDER_RESOURCES = 9;
        static final @C("initiator_depth") long INITIATOR_DEPTH = 10;
        static final @C("retry_count") long RETRY_COUNT = 12;
        static final @C("rnr_retry_count") long RNR_RETRY_COUNT = 13;
        static final @C("srq") long HAS_SHARED_RECEIVES = 14;
        static final @C("qp_num") long QUEUE_PAIR = 16;
    }

    @C("rdma_cm_event")
    static final class Event {
        static final @C("id") long ID = 0;
        static final @C("listen_id") long LISTENER = 8;
        static final @C("event") long TYPE = 16;
        static final @C("status") long STATUS = 20;
        static final @C("param.conn") long PARAMETERS = 24;
    }

    @C("sockaddr_in")
    static final class Ipv4Address {
        static final @C("sin_family") long FAMILY = 0;
        static final @C("sin_port") long PORT = 2;
        static final @C("sin_addr") long ADDRESS = 4;
    }

    @C("sockaddr_in6")
    static final class Ipv6Address {
        static final long SIZE = 28;
        static final @C("sin6_addr") long ADDRESS = 8;
        static final @C("sin6_scope_id") long SCOPE = 24;
    }
}
