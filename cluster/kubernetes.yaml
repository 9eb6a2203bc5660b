# A cluster for the Dask operator, with TLS. Push an image of the Dockerfile here, name it below, then:
#   cluster/make-certificate.sh
#   kubectl create secret tls daskspk-tls --cert cluster/tls/tls.crt --key cluster/tls/tls.key
#   kubectl create secret generic daskspk-storage --from-env-file YOUR-AWS-VARIABLES
#   kubectl apply -f cluster/kubernetes.yaml
#   kubectl port-forward service/daskspk-scheduler 8786
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: daskspk
spec:
  worker:
    replicas: 8
    spec:
      volumes: &volumes
        - name: tls
          secret: { secretName: daskspk-tls }
      containers:
        - name: worker
          image: &image registry.example.org/daskspk:latest
          args: [dask, worker, "tls://daskspk-scheduler:8786", --name, $(DASK_WORKER_NAME),
                 --nthreads, "1", --memory-limit, 4GB, --dashboard-address, "127.0.0.1:0",
                 --preload, daskspk.engine.dask.preload,
                 --tls-ca-file, /tls/tls.crt, --tls-cert, /tls/tls.crt, --tls-key, /tls/tls.key]
          envFrom:
            - secretRef: { name: daskspk-storage }
          resources:
            requests: { cpu: "1", memory: 4Gi }
          volumeMounts: &mounts
            - { name: tls, mountPath: /tls, readOnly: true }
  scheduler:
    spec:
      volumes: *volumes
      containers:
        - name: scheduler
          image: *image
          args: [dask, scheduler, --protocol, tls, --no-dashboard, --dashboard-address, ":8787",
                 --tls-ca-file, /tls/tls.crt, --tls-cert, /tls/tls.crt, --tls-key, /tls/tls.key]
          env:  # the operator retires workers through Dask's HTTP API; no other page is served
            - name: DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES
              value: '["distributed.http.scheduler.api"]'
          ports:
            - { name: tcp-comm, containerPort: 8786, protocol: TCP }
            - { name: http-dashboard, containerPort: 8787, protocol: TCP }
          volumeMounts: *mounts
    service:
      type: ClusterIP
      selector: { dask.org/cluster-name: daskspk, dask.org/component: scheduler }
      ports:
        - { name: tcp-comm, protocol: TCP, port: 8786, targetPort: tcp-comm }
        - { name: http-dashboard, protocol: TCP, port: 8787, targetPort: http-dashboard }
---
# That API has no TLS and asks for no key, so only the operator may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: daskspk-scheduler
spec:
  podSelector:
    matchLabels: { dask.org/cluster-name: daskspk, dask.org/component: scheduler }
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 8786 }]
    - ports: [{ port: 8787 }]
      from:
        - namespaceSelector:  # name the operator's namespace here
            matchLabels: { kubernetes.io/metadata.name: dask-operator }
