package io.verbena.base;

/** The network protocol that a {@link Gid} is used with. Later releases may add members. */
public enum Fabric {
    INFINIBAND,
    ROCE_V1,
    ROCE_V2,
    SHARED_MEMORY,
    TCP,
    /** RDMA over the NIC's own TCP. A GID is an IP address of the port's network interface. */
    IWARP
}
