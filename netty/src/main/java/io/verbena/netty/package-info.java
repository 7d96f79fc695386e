/**
 * Verbena's streams as a transport for Netty 4.2. Give the event loop group {@link
 * io.verbena.netty.VerbenaIoHandler#newFactory()}, and the bootstraps {@link io.verbena.netty.VerbenaSocketChannel} and
 * {@link io.verbena.netty.VerbenaServerSocketChannel}.
 */
@NullMarked
package io.verbena.netty;

import org.jspecify.annotations.NullMarked;
