# The namespace in which sandboxes run, and all that proofbox may do in the cluster.
apiVersion: v1
kind: Namespace
metadata:
  name: proofbox-sandboxes
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: proofbox, namespace: proofbox-sandboxes}
rules:
  # It patches a Job to move its deadline.
  - {apiGroups: [batch], resources: [jobs], verbs: [create, get, patch, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, delete]}
  # A WebSocket takes `get`, and in newer clusters `create` as well.
  - {apiGroups: [""], resources: [pods/exec, pods/attach], verbs: [get, create]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: proofbox, namespace: proofbox-sandboxes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: proofbox}
subjects:
  - {kind: ServiceAccount, name: proofbox, namespace: proofbox}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: closed, namespace: proofbox-sandboxes}
spec:
  podSelector:
    matchLabels: {proofbox/network: closed}
  policyTypes: [Ingress, Egress]
---
# The probe's open pods reach each other, also where everything is denied by default.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: probe, namespace: proofbox-sandboxes}
spec:
  podSelector:
    matchLabels: {proofbox/network: probe}
  policyTypes: [Ingress, Egress]
  # From closed pods too, so that only their own policy can stop them.
  ingress: [{from: [{podSelector: {}}]}]
  egress: [{to: [{podSelector: {matchLabels: {proofbox/network: probe}}}]}]
---
# Setup reaches public addresses and the cluster's DNS. Add a registry or a proxy that has a private address.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: setup, namespace: proofbox-sandboxes}
spec:
  podSelector:
    matchLabels: {proofbox/network: setup}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
