/** The control plane of remote memory, on an etcd cluster. Start at {@link io.verbena.etcd.EtcdControlPlane}. */
@NullMarked
package io.verbena.etcd;

import org.jspecify.annotations.NullMarked;
