;;; lowerlens.el --- Eglot settings for LLVM IR and Machine IR  -*- lexical-binding: t -*-

;;; Commentary:

;; Load this file, open a .ll or .mir file, and run M-x eglot.
;; LLVM's own `llvm-mode' and `llvm-mir-mode' are used where they are installed.

;;; Code:

(require 'eglot)

(defvar lowerlens-settings nil
  "The server's settings, such as (:llvm \"/path/to/build/bin\" :cpu \"gfx942\").
The keys are :engine, :llvm, :triple and :cpu.")
;; The server runs the programs under :llvm, so a project must not set this unasked.
(put 'lowerlens-settings 'risky-local-variable t)

(define-derived-mode lowerlens-ir-mode prog-mode "LLVM IR"
  "Major mode for LLVM IR."
  (setq-local comment-start "; "))

(define-derived-mode lowerlens-mir-mode prog-mode "LLVM MIR"
  "Major mode for LLVM Machine IR."
  (setq-local comment-start "; "))

(add-to-list 'auto-mode-alist '("\\.ll\\(ir\\)?\\'" . lowerlens-ir-mode) t)
(add-to-list 'auto-mode-alist '("\\.mir\\'" . lowerlens-mir-mode) t)

(defclass lowerlens-server (eglot-lsp-server) ()
  :documentation "The lowerlens language server.")

(cl-defmethod eglot-initialization-options ((_server lowerlens-server))
  "Give the server `lowerlens-settings'."
  (or lowerlens-settings (make-hash-table)))

;; Eglot would answer from a project's .dir-locals.el, which it trusts without asking.
(cl-defmethod eglot-handle-request
  ((server lowerlens-server) (_method (eql workspace/configuration)) &key items)
  "Answer each of ITEMS from SERVER with `lowerlens-settings'."
  (make-vector (length items) (eglot-initialization-options server)))

(defun lowerlens--configure (signal server)
  "Send `lowerlens-settings' to SERVER if it is ours, and else call SIGNAL."
  (if (lowerlens-server-p server)
      (jsonrpc-notify server :workspace/didChangeConfiguration
                      `(:settings (:lowerlens ,(eglot-initialization-options server))))
    (funcall signal server)))

(advice-add 'eglot-signal-didChangeConfiguration :around #'lowerlens--configure)

(add-to-list 'eglot-server-programs
             '(((lowerlens-ir-mode :language-id "llvm")
                (llvm-mode :language-id "llvm")
                (lowerlens-mir-mode :language-id "llvm-mir")
                (llvm-mir-mode :language-id "llvm-mir"))
               lowerlens-server "lowerlens" "lsp"))

(provide 'lowerlens)

;;; lowerlens.el ends here
